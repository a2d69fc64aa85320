variable "name" {}
variable "ca_key" {}
variable "ca_cert" {}

resource "random_password" "this" {
  length = 24
}

resource "postgresql_role" "this" {
  name     = var.name
  login    = true
  password = random_password.this.result
}

resource "postgresql_database" "this" {
  name = var.name
}

resource "postgresql_grant" "this" {
  role        = postgresql_role.this.name
  database    = postgresql_database.this.name
  object_type = "database"
  privileges  = ["CREATE"]
}

resource "tls_private_key" "this" {
  algorithm = "ED25519"
}

resource "tls_cert_request" "this" {
  private_key_pem = tls_private_key.this.private_key_pem
  subject {
    common_name = var.name
  }
}

resource "tls_locally_signed_cert" "this" {
  cert_request_pem      = tls_cert_request.this.cert_request_pem
  ca_private_key_pem    = var.ca_key
  ca_cert_pem           = var.ca_cert
  validity_period_hours = 24
  allowed_uses          = ["client_auth"]
}
