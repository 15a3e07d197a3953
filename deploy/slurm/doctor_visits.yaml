# A config whose workers are SLURM jobs. The output folder must be on a file system that the nodes share.
data: ../../data/doctor_visits.parquet
response: visits
family: poisson
dask:
  slurm: {walltime: "01:00:00"}  # Also: queue, account, interface.
  workers: 2
  threads: 1
  memory: 2GB
