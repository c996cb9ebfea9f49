# From the top of a checkout: docker build --file docs/deploy/Dockerfile --tag toolbay .

FROM node:20-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=node /usr/local/ /usr/local/
WORKDIR /source
COPY . .
RUN make build

# Node and esbuild are for building TypeScript plugins.
FROM node
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner node --mode 0700 /data
COPY --from=build /source/target/release/toolbay /usr/local/bin/toolbay
USER 1000
WORKDIR /data
# Fetched now, so that a container needs no way to a package registry.
RUN npx --yes --package esbuild@0.28.2 --call true
ENV TOOLBAY_DATA=/data TOOLBAY_LISTEN=0.0.0.0:7700
VOLUME /data
EXPOSE 7700
ENTRYPOINT ["toolbay"]
CMD ["serve"]
