# Motor claims over five years, in two parts: whether there was any, and how many.
data: ../data/auto_claim.parquet
response: cfreq5
family: hurdle_poisson
# The saturated model takes each count as its rate, as in the paper. Shares and ranks do not depend on this.
saturated: observed
predictors: [age, area, cartype, educ, gender, income, jobclass, married, red, revoked, singlep, usage, violation]
