# Which rating factors account for the size of a claim? The portfolio is simulated.
data: ../data/motor.parquet
filter: claims > 0
response: amount
family: gamma
# The amount is a total over its claims: the model is of the mean claim, weighted by their number.
exposure: claims
predictors:
  driver age: bs(driver_age, df=4)
  bonus-malus: bonus_malus
  power: power
  vehicle age: vehicle_age
  fuel: fuel
  region: region
  density: log(density)
groups:
  driver: [driver age, bonus-malus]
  vehicle: [power, vehicle age, fuel]
  place: [region, density]
