# From the top of the repository:
#   docker build -f deploy/Dockerfile -t seamgate:RELEASE .
#   docker build -f deploy/Dockerfile -t seamgate-blockstore:RELEASE --target blockstore .
FROM golang:1.26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libibverbs-dev librdmacm-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Empty for the release of this source.
ARG RELEASE=
RUN make dist RELEASE="$RELEASE" DIST=/dist \
 && mkdir /out && tar -xzf /dist/*.tar.gz --strip-components=1 -C /out \
 && CGO_ENABLED=0 go build -trimpath -o /blockstore ./examples/blockstore

# The example service that deploy/kubernetes runs beside the gateway.
FROM scratch AS blockstore
COPY --from=build /blockstore /blockstore
USER 65532:65532
ENTRYPOINT ["/blockstore"]

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends libibverbs1 librdmacm1 ibverbs-providers \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 65532 -g 65532 -m 0750 /run/seamgate
COPY --from=build /out /usr/local
USER 65532:65532
ENV SEAMGATE_DIR=/run/seamgate
EXPOSE 7470/tcp 7470/udp
HEALTHCHECK CMD ["seamgate", "wait", "--timeout", "5s"]
# No init before it: a gateway that is PID 1 keeps the container alive through a takeover.
ENTRYPOINT ["seamgate"]
CMD ["run"]
