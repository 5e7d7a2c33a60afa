variable "base" {
  description = "Any text that is not empty. The name starts with a cleaned form of it."
  type        = string
  nullable    = false

  validation {
    condition     = var.base != ""
    error_message = "The base is empty; give one such as \"workers\"."
  }

  # Terraform inserts U+034F after 30 combining marks in a row, which plain NFC does not.
  validation {
    condition     = !can(regex("\\x{034F}", var.base))
    error_message = "The base has U+034F or over 30 combining marks in a row, which Terraform does not keep as given."
  }
}

variable "ami_type" {
  description = "The AMI type, or CUSTOM if the launch template names an image. AWS's default moves with the Kubernetes version, so there is none here."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Z]{2}[A-Za-z0-9_]*$", var.ami_type))
    error_message = "The ami_type must be spelt as EKS spells it, such as AL2023_x86_64_STANDARD or CUSTOM."
  }
}

variable "node_role_arn" {
  description = "The ARN of the nodes' IAM role."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[!-~]+$", var.node_role_arn))
    error_message = "The node_role_arn must be ASCII, not empty, and without white space."
  }
}

variable "subnet_ids" {
  description = "The group's subnets, in any order."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.subnet_ids) > 0 && alltrue([for id in var.subnet_ids : can(regex("^[!-~]+$", id))])
    error_message = "The subnet_ids need at least one id. Each must be ASCII, not empty, and without white space."
  }
}

variable "instance_types" {
  description = "The instance types, in order of priority. Without a launch template the default is t3.medium."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for type in var.instance_types : can(regex("^[!-~]+$", type))])
    error_message = "Each of the instance_types must be ASCII, not empty, and without white space."
  }
}

variable "capacity_type" {
  description = "ON_DEMAND, SPOT or CAPACITY_BLOCK."
  type        = string
  default     = "ON_DEMAND"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Z]{2}[A-Za-z0-9_]*$", var.capacity_type))
    error_message = "The capacity_type must be spelt as EKS spells it, such as ON_DEMAND."
  }
}

variable "disk_size" {
  description = "The root disk in GiB, for a group with no launch template. The default is 20, or 50 for Windows."
  type        = number
  default     = null

  validation {
    condition     = var.disk_size == null ? true : var.disk_size >= 1 && var.disk_size <= 2147483647 && floor(var.disk_size) == var.disk_size
    error_message = "The disk_size must be a whole number from 1 to 2147483647."
  }
}

variable "launch_template_id" {
  description = "The launch template's id, not its name. Its version is no part of the group's name."
  type        = string
  default     = null

  validation {
    condition     = var.launch_template_id == null || can(regex("^[!-~]+$", var.launch_template_id))
    error_message = "The launch_template_id must be ASCII, not empty, and without white space. Use null for no template."
  }
}

variable "ec2_ssh_key" {
  description = "The key pair of the group's remote_access block."
  type        = string
  default     = null

  validation {
    condition     = var.ec2_ssh_key == null || can(regex("^[^\\x{034F}]+$", var.ec2_ssh_key))
    error_message = "The ec2_ssh_key must be a key pair's name. Use null for no remote access."
  }
}

variable "source_security_group_ids" {
  description = "The security groups of the group's remote_access block, in any order."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for id in var.source_security_group_ids : can(regex("^[!-~]+$", id))])
    error_message = "Each of the source_security_group_ids must be ASCII, not empty, and without white space."
  }
}

variable "revision" {
  description = "Change it to force a replacement."
  type        = number
  default     = 0
  nullable    = false

  validation {
    condition     = var.revision >= 0 && var.revision <= 18446744073709551615 && floor(var.revision) == var.revision
    error_message = "The revision must be a whole number from 0 to 18446744073709551615."
  }
}
