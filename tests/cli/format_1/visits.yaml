# Simulated data.
data: visits.csv
response: visits
family: poisson
bootstrap: {replicates: 50}
inference: true
predictions: true
