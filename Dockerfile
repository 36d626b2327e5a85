# `make image` compiles a static drover and builds this with a context that holds only the two files below.
FROM scratch
LABEL org.opencontainers.image.title="drover" \
      org.opencontainers.image.description="Runs the node groups and Fargate profiles of Amazon EKS clusters" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY drover /usr/local/bin/drover
# Named outright, so that SSL_CERT_DIR adds to these certificates and does not replace them.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/drover"]
