variable "port" {}
variable "password" {}
variable "ca_key" {}
variable "ca_cert" {}

provider "postgresql" {
  host     = "127.0.0.1"
  port     = var.port
  username = "postgres"
  password = var.password
  sslmode  = "disable"
}

module "tenant" {
  source   = "./tenant"
  for_each = toset(["acme", "globex"])
  name     = each.key
  ca_key   = var.ca_key
  ca_cert  = var.ca_cert
}
