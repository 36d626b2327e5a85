terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

# The endpoint and the keys are the sandbox's, from the environment.
provider "aws" {
  skip_metadata_api_check = true

  ignore_tags {
    key_prefixes = ["drover.dev/"]
  }
}

variable "given" {
  type = any
}
