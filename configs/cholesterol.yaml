# What goes with high cholesterol in the United States? NHANES 2009-2010, a sample of two or three areas from
# each of 15 strata.
data: ../data/nhanes.parquet
response: HI_CHOL
family: binomial
predictors:
  age: agecat
  race: C(race)
  sex: C(RIAGENDR)
labels:
  HI_CHOL: High cholesterol
sampling_weights: WTMEC2YR
sampling_strata: SDMVSTRA
cluster: SDMVPSU # 1, 2 or 3 in every stratum
filter: agecat != "(0,19]" # a domain: the design still counts every unit
inference: true
