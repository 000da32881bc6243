FROM python:3.11-slim-bookworm AS build
WORKDIR /src
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# The dependencies come first, so that their layer outlives a change to the code.
COPY requirements.lock ./
RUN python -m venv /opt/tokcast && /opt/tokcast/bin/pip install -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY package package
COPY models models
COPY training training
COPY migrations migrations
COPY app app
RUN /opt/tokcast/bin/pip install --no-deps . && /opt/tokcast/bin/pip check

FROM python:3.11-slim-bookworm
# LightGBM needs OpenMP, for `tokcast train`.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home --home-dir /data tokcast
COPY --from=build /opt/tokcast /opt/tokcast
ENV PATH=/opt/tokcast/bin:$PATH TOKCAST_DATABASE_URL=sqlite:////data/tokcast.db
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["tokcast", "serve", "--host", "0.0.0.0", "--port", "8000"]
