# A database named NAMESPACE_acme, with a role and a client certificate, all in
# the Secret acme-connection. The operator first needs two Secrets of its own:
#
#   kubectl -n settle-system create secret generic tenant-postgres \
#     --from-literal=host=HOST --from-literal=port=5432 --from-literal=sslmode=require \
#     --from-literal=username=postgres --from-literal=password=PASSWORD
#   kubectl -n settle-system create secret tls tenant-ca --cert=ca.crt --key=ca.key
apiVersion: example.settle.dev/v1alpha1
kind: Tenant
metadata:
  name: acme
spec:
  connectionLimit: 10
