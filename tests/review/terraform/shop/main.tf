# A VPC that Terraform owns. Each variable makes the kind of change that a pull request would.

terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "default_tags" {
  type    = map(string)
  default = { Stack = "shop" }
}
variable "public_tags" {
  type    = map(string)
  default = { "kubernetes.io/role/elb" = "1" }
}
variable "public_blocks" {
  type    = list(string)
  default = ["10.0.0.0/24", "10.0.1.0/24"]
}
variable "private_blocks" {
  type    = map(string)
  default = { a = "10.0.10.0/24", b = "10.0.11.0/24" }
}
variable "internet" { default = true }
variable "edge" { default = false }
variable "late" { default = false }
variable "rewire" { default = false }

provider "aws" {
  skip_metadata_api_check = true
  default_tags { tags = var.default_tags }
}

module "network" {
  source         = "./network"
  public_tags    = var.public_tags
  public_blocks  = var.public_blocks
  private_blocks = var.private_blocks
  internet       = var.internet
  private_tags   = var.late ? { Build = terraform_data.late[0].id } : {}
}

resource "aws_lb" "api" {
  name               = "api"
  load_balancer_type = "network"
  internal           = true
  subnets            = [module.network.private_ids["a"]]
  tags = {
    "elbv2.k8s.aws/cluster" = "blue"
    "service.k8s.aws/stack" = "shop/api"
  }
}

# edge: a third public zone, made of parts that are all new and are wired up through modules.

resource "aws_subnet" "edge" {
  count             = var.edge ? 1 : 0
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.20.0/24"
  availability_zone = "us-east-1c"
}

module "edge" {
  source     = "./wiring"
  count      = var.edge ? 1 : 0
  vpc_id     = module.network.vpc_id
  gateway_id = module.network.gateway_id
  subnet_id  = aws_subnet.edge[0].id
}

resource "aws_ec2_tag" "edge" {
  count       = var.edge ? 1 : 0
  resource_id = aws_subnet.edge[0].id
  key         = "kubernetes.io/role/elb"
  value       = "1"
}

# late: values that are known only after apply.

resource "terraform_data" "late" {
  count = var.late ? 1 : 0
  input = "shop"
}

resource "aws_subnet" "late" {
  count             = var.late ? 1 : 0
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.30.0/24"
  availability_zone = "us-east-1c"
  tags              = { (terraform_data.late[0].output) = "1" }
}

# rewire: a new main route table, with a route to the internet.

resource "aws_route_table" "main" {
  count  = var.rewire ? 1 : 0
  vpc_id = module.network.vpc_id
  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = module.network.gateway_id
  }
}

resource "aws_main_route_table_association" "main" {
  count          = var.rewire ? 1 : 0
  vpc_id         = module.network.vpc_id
  route_table_id = aws_route_table.main[0].id
}

resource "aws_ec2_tag" "claim" {
  count       = var.rewire ? 1 : 0
  resource_id = module.network.gateway_id
  key         = "kubernetes.io/cluster/green"
  value       = "owned"
}
