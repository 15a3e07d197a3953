# Which rating factors account for how often a policy claims? The portfolio is simulated.
data: ../data/motor.parquet
response: claims
family: poisson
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
