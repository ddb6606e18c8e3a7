# Build from the top of a checkout:
#   docker build -f deploy/Dockerfile -t kubedoh-exporter:0.3.0 .
#   docker build -f deploy/Dockerfile --target server -t kubedoh-server:0.3.0 .
ARG BUILD_IMAGE=node:24-trixie-slim
ARG BASE_IMAGE=gcr.io/distroless/nodejs24-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN node scripts/build.js image

FROM build AS build-server
# Everything that the server needs is bundled, but for workerd.
RUN node scripts/build.js worker cli \
  && mkdir -p /out/app/node_modules/@cloudflare /out/data \
  && cp -r dist package.json /out/app \
  && cp -r node_modules/workerd /out/app/node_modules \
  && cp -r node_modules/@cloudflare/workerd-* /out/app/node_modules/@cloudflare

# `serve`, and the commands that manage a fleet.
FROM ${BASE_IMAGE} AS server
COPY --from=build-server /out/app /app
COPY examples /app/examples
COPY --from=build-server --chown=65532:65532 /out/data /data
USER 65532:65532
VOLUME /data
EXPOSE 8443
ENTRYPOINT ["/nodejs/bin/node", "/app/dist/kubedoh.js"]
CMD ["serve", "--data-dir", "/data", "--tls-host", "0.0.0.0", "--tls-port", "8443"]

# The exporter and the proxy. It comes last, so that it is what a build with no --target gives.
FROM ${BASE_IMAGE} AS exporter
COPY --from=build /src/dist/image /app
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "/app/kubedoh.mjs"]
CMD ["--help"]
