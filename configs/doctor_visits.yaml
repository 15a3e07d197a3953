# What accounts for visits to the doctor in the 1977-78 Australian Health Survey?
data: ../data/doctor_visits.parquet
response: visits
family: poisson
predictors: [age, gender, health, illness, income, lchronic, nchronic, private, reduced]
