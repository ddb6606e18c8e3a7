# Build from the top of a checkout:
#   docker build -f deploy/Dockerfile -t kubedoh-exporter:0.2.0 .
ARG BUILD_IMAGE=node:24-trixie-slim
ARG BASE_IMAGE=gcr.io/distroless/nodejs24-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json tsconfig.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN node scripts/build.js image

# The exporter and the proxy. It comes last, so that it is what a build with no --target gives.
FROM ${BASE_IMAGE} AS exporter
COPY --from=build /src/dist/image /app
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "/app/kubedoh.mjs"]
CMD ["--help"]
