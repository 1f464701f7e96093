ARG BASE=python:3.13.7-slim-trixie

FROM ${BASE} AS build
RUN python3 -m venv /opt/floorline
WORKDIR /source
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY libs libs
COPY services services
RUN /opt/floorline/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE}
COPY --from=build /opt/floorline /opt/floorline
RUN useradd --uid 10001 --no-create-home floorline && install -d -o floorline /connector /demo
ENV PATH=/opt/floorline/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8000
CMD ["floorline", "--help"]
