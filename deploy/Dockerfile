# One image for the Prefect server and worker and for Dask's scheduler and workers, so that versions agree.
# From the repository's root:  docker build -f deploy/Dockerfile -t shapdist .
FROM python:3.12-slim

WORKDIR /opt/shapdist
COPY pyproject.toml README.md .ci/constraints.txt ./
COPY shapdist shapdist
# The versions that the tests ran on.
RUN pip install --no-cache-dir --constraint constraints.txt ".[delta,postgresql,s3]" \
    && rm -r shapdist \
    && useradd --create-home --uid 1000 shapdist \
    && install -d -o shapdist -g shapdist /opt/shapdist/runs
COPY flows flows
COPY deploy/prefect.yaml deploy/

ENV DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/shapdist/prefect-ui \
    DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False \
    DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL=500ms \
    MALLOC_TRIM_THRESHOLD_=67108864 \
    MALLOC_MMAP_THRESHOLD_=16777216 \
    NUMBA_CACHE_DIR=/home/shapdist/numba
USER 1000
CMD ["shapdist", "--help"]
