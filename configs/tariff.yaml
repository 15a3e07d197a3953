# What would add to today's tariff: telematics, or new weights for its own factors? The portfolio is simulated.
data: ../data/motor.parquet
response: amount
family: tweedie
exposure: exposure
# The tariff is in every model, the null model too, so a player gets credit only for what the tariff misses.
offset: log(tariff)
labels:
  log(tariff): today's tariff
predictors:
  mileage: log(mileage)
  night driving: night_share
  hard braking: log1p(hard_braking)
  driver: ["bs(driver_age, df=4)", bonus_malus]
  vehicle: [power, vehicle_age, fuel]
  place: [region, log(density)]
groups:
  telematics: [mileage, night driving, hard braking]
  rated today: [driver, vehicle, place]
# On policies that the fit has not seen, a player that only adds columns comes out below 0.
measure: heldout_kl
