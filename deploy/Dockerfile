# Build from the top of the repository: docker build -f deploy/Dockerfile -t kubedoh-exporter:0.2.0 .
FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY scripts scripts
COPY src src
RUN node scripts/build.js image

FROM gcr.io/distroless/nodejs24-debian12:nonroot
COPY --from=build /src/dist/image /app
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "/app/kubedoh.mjs"]
CMD ["--help"]
