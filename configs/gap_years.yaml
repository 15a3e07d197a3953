# Why did the frequency of claims rise from 2022 to 2024? The portfolio is simulated.
data: ../data/motor_years.parquet
response: claims
family: poisson
exposure: exposure
gap: {between: year, levels: [2022, 2024]}
predictors:
  driver age: bs(driver_age, df=4)
  bonus-malus: bonus_malus
  power: power
  vehicle age: vehicle_age
  fuel: fuel
  density: log(density)
