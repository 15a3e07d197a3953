# Who thinks that government does too little, or too much, for people in poverty, and does that differ by
# country? The World Values Surveys of 1995-97 in Australia, Norway, Sweden and the USA.
data: ../data/wvs.parquet
response: poverty
family: ordered_logit
levels: [Too Little, About Right, Too Much]
predictors: [age, gender, religion, degree]
labels:
  poverty: Government's help for people in poverty
  age: Age
  gender: Gender
  religion: Member of a religion
  degree: University degree
by: country
scores: [shapley, relative_weights, correlation]
inference: true
correction: fdr
predictions: true
