# How much of the gap in visits to a physician between Black and other Americans over 65 goes with their
# health, means and insurance? The 1987-88 National Medical Expenditure Survey.
data: ../data/nmes1988.parquet
response: visits
family: poisson
gap: {between: afam, kind: adjusted}
predictors: [age, chronic, gender, health, income, insurance, medicaid, school]
