FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN sh deploy/stage.sh && mkdir -p /out/empty && mv bin/stage/modules /out/
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH GOARM=7 \
    go build -trimpath -ldflags="-s -X main.version=$VERSION" -o /out/brume ./host/cmd/brume

# The time zones are inside the binary.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/brume /usr/bin/brume
COPY --from=build /out/modules /usr/share/brume/modules
COPY --from=build --chown=65532:65532 /out/empty /var/lib/brume
COPY --from=build --chown=65532:65532 /out/empty /var/cache/brume
ENV STATE_DIRECTORY=/var/lib/brume CACHE_DIRECTORY=/var/cache/brume
USER 65532:65532
WORKDIR /var/lib/brume
VOLUME /var/lib/brume
ENTRYPOINT ["/usr/bin/brume"]
CMD ["run", "/etc/brume/pipeline.toml"]
