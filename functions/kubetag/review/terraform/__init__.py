"""Reads Terraform and OpenTofu plans."""
