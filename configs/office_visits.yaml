# Visits to a physician's office by Americans over 65, in the 1987-88 National Medical Expenditure Survey.
data: ../data/nmes1988.parquet
response: visits
family: geometric
predictors: [adl, afam, age, chronic, employed, gender, health, income, insurance, married]
