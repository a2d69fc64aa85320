# go run ./examples/reconcile -f examples/reconcile/resources.yaml -dir state -plugins MIRROR
providers:
  random: {source: hashicorp/random, version: "3.9.0"}
resources:
  - type: random_password
    name: db
    parameters: {length: 24}
    allowReplace: true
  - type: random_integer
    name: port
    id: "8443,8000,9000"
    parameters:
      min: 8000
      max: 9000
