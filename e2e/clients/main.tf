terraform {
  backend "consul" {
    path = "state"
  }
}

variable "kib" {
  type = number
}

resource "terraform_data" "ballast" {
  triggers_replace = sensitive(join("", [for n in range(var.kib) : format("%01024d", n)]))

  # Holds the lock for as long as the test wants.
  provisioner "local-exec" {
    command = "until [ -e release ]; do sleep 0.1; done"
  }
}
