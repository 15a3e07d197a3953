# Each night: what accounts for who bought last week's quotes? data/simulate_quotes.py writes the table.
data: {delta: ../../lake/quotes}
filter: "{date - 7 days} <= day < {date}"
response: bought
family: binomial
predictors:
  price: log(premium / market_price)
  channel: channel
  notice: notice_days
  driver age: driver_age
id: quote
route: partitioned
schedule: "0 2 * * *"
monitor: {false_alarms: 0.01, keep: 400}
