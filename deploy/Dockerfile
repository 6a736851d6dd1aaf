FROM python:3.11.14-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/human42 \
    && /opt/human42/bin/pip install --no-cache-dir --constraint constraints.txt ".[sources]"

FROM python:3.11.14-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap curl git libfribidi0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10042 --user-group --no-create-home --home-dir /tmp human42
# A new volume takes its owner from the folder under it, and a read-only one cannot grow mount points.
RUN install -d -m 700 -o human42 -g human42 \
        /cache /certificate /world /world/keys /world/run /world/snapshots /world/secrets \
        /world/secrets/api /world/secrets/broker /world/secrets/engine /world/secrets/gate \
        /world/secrets/certs /world/secrets/certs/hosts /world/secrets/certs/hosts/local-runner \
    && touch /world/config.toml
COPY --from=build /opt/human42 /opt/human42
ENV PATH=/opt/human42/bin:$PATH
USER 10042:10042
WORKDIR /tmp
ENTRYPOINT ["human42"]
