# The Dataflow worker. It also runs the command: docker run --entrypoint oven IMAGE --help
FROM apache/beam_python3.11_sdk:2.79.0

WORKDIR /opt/oven-pipeline
COPY README.md constraints.txt pyproject.toml ./
COPY cli cli
COPY dataset dataset
COPY evaluation evaluation
COPY linking linking
COPY vision vision
COPY pipeline pipeline
COPY review review
COPY schemas schemas
COPY sources sources
COPY storage storage
RUN pip install --no-cache-dir --constraint constraints.txt '.[gcp,s3]'
WORKDIR /

# Use the packages above as they are, rather than making a new environment at each start.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
