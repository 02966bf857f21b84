"""Reads CloudFormation templates and CDK cloud assemblies."""
