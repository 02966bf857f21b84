"""Judges a Terraform plan or CloudFormation templates: lays the change over what was read, and compares."""
