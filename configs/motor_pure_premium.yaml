# Which rating factors account for the cost of claims in a year of cover? The portfolio is simulated.
data: ../data/motor.parquet
response: amount
# The power is estimated on the full model, and held for every subset.
family: tweedie
exposure: exposure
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
