# Deployments for your own Prefect server. From the repository's root, with PREFECT_API_URL set:
#   prefect worker start --pool shapdist --type process &
#   prefect --no-prompt deploy --all --prefect-file deploy/prefect.yaml
name: shapdist

# Configs and runs/ are found from the folder in which `prefect deploy` ran. The worker needs the same path.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $PWD }}"

definitions:
  every: &every
    work_pool:
      name: shapdist
    # A run is skipped while the last one is still going.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

deployments:
  - <<: *every
    name: nightly
    entrypoint: flows/nightly.py:run_config
    parameters:
      config: configs/doctor_visits.yaml
      # With no address, the config's `dask` key decides.
      scheduler: "{{ $SHAPDIST_SCHEDULER }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - <<: *every
    name: all-configs
    entrypoint: flows/nightly.py:run_folder
    parameters:
      folder: configs
      # Without this, a config that names a Python model, as beam.yaml does, fails and the others run.
      allow_code: false
      scheduler: "{{ $SHAPDIST_SCHEDULER }}"
