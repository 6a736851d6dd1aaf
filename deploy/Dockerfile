# Two images: `world`, the default, and `runner`, which adds the render gate's browser.
# The libraries have layers of their own, so that an upgrade rebuilds only what it changed.
FROM python:3.11.14-slim-bookworm AS libraries
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap curl git libfribidi0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10042 --user-group --no-create-home --home-dir /tmp human42 \
    && python -m venv /opt/human42
# A new volume takes its owner from the folder under it, and a read-only one cannot grow mount points.
RUN install -d -m 700 -o human42 -g human42 \
        /cache /certificate /world /world/keys /world/run /world/snapshots /world/secrets \
        /world/secrets/api /world/secrets/broker /world/secrets/engine /world/secrets/gate \
        /world/secrets/certs /world/secrets/certs/hosts /world/secrets/certs/hosts/local-runner \
    && touch /world/config.toml
ENV PATH=/opt/human42/bin:$PATH
# The project with none of its code, from which pip learns what it needs.
COPY constraints.txt pyproject.toml /opt/needs/
RUN cd /opt/needs && mkdir fixtures && touch LICENSE README.md fixtures/recording.zip \
    && pip install --no-cache-dir --constraint constraints.txt ".[chat,sources]"
WORKDIR /tmp
ENTRYPOINT ["human42"]

FROM libraries AS runner
RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium fonts-dejavu-core fonts-liberation \
    && rm -rf /var/lib/apt/lists/*
RUN cd /opt/needs && pip install --no-cache-dir --constraint constraints.txt ".[kubernetes,render]"
# Playwright's own Node.js needs this library, and Chromium does not bring it.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libatomic1 \
    && rm -rf /var/lib/apt/lists/* \
    && playwright --version
RUN --mount=target=/source pip install --no-cache-dir --no-deps /source
USER 10042:10042

FROM libraries AS world
RUN --mount=target=/source pip install --no-cache-dir --no-deps /source
USER 10042:10042
