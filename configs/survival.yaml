# Deaths among 7,874 residents of Olmsted County aged 50 or more, over up to 14 years.
data: ../data/flchain.parquet
family: cox
response: futime  # days until death, or until the last contact
event: death
predictors:
  age: age
  sex: sex
  light chains: [log(kappa), log(lambda)]
  creatinine: log(creatinine)
  mgus: mgus
inference: true
