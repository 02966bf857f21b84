terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

variable "public_tags" {}
variable "private_tags" {}
variable "public_blocks" {}
variable "private_blocks" {}
variable "internet" {}

locals {
  vpc_id = aws_vpc.this.id
}

resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "shop" }
}

resource "aws_internet_gateway" "this" {
  vpc_id = local.vpc_id
}

resource "aws_subnet" "public" {
  count             = length(var.public_blocks)
  vpc_id            = local.vpc_id
  cidr_block        = var.public_blocks[count.index]
  availability_zone = element(["us-east-1a", "us-east-1b"], count.index)
  tags              = merge({ Name = "public-${count.index}" }, var.public_tags)
}

resource "aws_route_table" "public" {
  vpc_id = local.vpc_id
}

resource "aws_route" "internet" {
  count                  = var.internet ? 1 : 0
  route_table_id         = aws_route_table.public.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this.id
}

resource "aws_route_table_association" "public" {
  count          = length(var.public_blocks)
  subnet_id      = element(aws_subnet.public[*].id, count.index)
  route_table_id = aws_route_table.public.id
}

resource "aws_eip" "nat" {}

resource "aws_nat_gateway" "this" {
  allocation_id = aws_eip.nat.id
  subnet_id     = aws_subnet.public[0].id
}

resource "aws_subnet" "private" {
  for_each          = var.private_blocks
  vpc_id            = local.vpc_id
  cidr_block        = each.value
  availability_zone = "us-east-1${each.key}"
  tags              = merge({ Name = "private-${each.key}" }, var.private_tags)
}

resource "aws_route_table" "private" {
  vpc_id = local.vpc_id
  route {
    cidr_block     = "0.0.0.0/0"
    nat_gateway_id = aws_nat_gateway.this.id
  }
}

resource "aws_route_table_association" "private" {
  for_each       = aws_subnet.private
  subnet_id      = each.value.id
  route_table_id = aws_route_table.private.id
}

output "vpc_id" { value = aws_vpc.this.id }
output "gateway_id" { value = aws_internet_gateway.this.id }
output "private_ids" { value = { for zone, subnet in aws_subnet.private : zone => subnet.id } }
