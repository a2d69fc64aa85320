apiVersion: tutorial.settle.dev/v1
kind: Site
metadata: {name: shop}
spec: {host: shop.example}
