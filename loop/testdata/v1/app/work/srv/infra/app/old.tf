resource "dropped since the last sync" {
