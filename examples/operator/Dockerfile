# Build from the repository's root:
#
#   docker build -f examples/operator/Dockerfile -t settle-operator .

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -o /operator ./examples/operator

# The same builds of the providers that the tests use, in the layout of a mirror.
FROM mambaorg/micromamba:2 AS providers
RUN micromamba create -y -p /tmp/providers -c conda-forge --no-deps \
    terraform-provider-random=3.9.0 terraform-provider-tls=4.3.0 terraform-provider-postgresql=1.26.0

# There is no shell and no Terraform: the operator talks to the providers itself.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /operator /operator
COPY --from=providers /tmp/providers/plugins /plugins
USER 65532:65532
ENTRYPOINT ["/operator"]
