# From the repository root: docker build -f docker/Dockerfile -t calibrant .
FROM python:3.12-slim AS build
# "text" adds the embedder.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python -m venv --without-pip /opt/calibrant \
    && pip --python /opt/calibrant install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.12-slim
RUN groupadd --gid 10001 calibrant \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home --no-log-init calibrant \
    && install -d -o 10001 -g 10001 -m 0700 /data
COPY --from=build /opt/calibrant /opt/calibrant
ENV PATH=/opt/calibrant/bin:$PATH \
    CALIBRANT_HOST=0.0.0.0 \
    CALIBRANT_DATA_DIR=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
# http.client, since urllib would obey HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('CALIBRANT_PORT') or 8080), timeout=4); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["calibrant"]
CMD ["serve"]
