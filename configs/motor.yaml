# Frequency, severity and pure premium side by side, from one reading of the data. The portfolio is simulated.
data: ../data/motor.parquet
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
analyses:
  frequency: {response: claims, family: poisson, exposure: exposure}
  # The amount is a total over its claims: the model is of the mean claim, weighted by their number.
  severity: {response: amount, family: gamma, exposure: claims, filter: claims > 0}
  pure premium: {response: amount, family: tweedie, exposure: exposure}
