# One group of each kind, from plain resources.

locals {
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"]
  roles = {
    managed = { service = "ec2", policies = local.node_policies }
    workers = { service = "ec2", policies = local.node_policies }
    pods    = { service = "eks-fargate-pods", policies = ["AmazonEKSFargatePodExecutionRolePolicy"] }
  }
  attachments = merge([for role, it in local.roles : { for policy in it.policies : "${role}/${policy}" => role }]...)
}

resource "aws_iam_role" "this" {
  for_each = local.roles
  name     = "drover-outside-${each.key}-${var.given.id}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.value.service}.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each   = local.attachments
  role       = aws_iam_role.this[each.value].name
  policy_arn = "arn:aws:iam::aws:policy/${basename(each.key)}"
}

resource "aws_launch_template" "managed" {
  name = "managed-${var.given.id}"

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 50
      volume_type = "gp3"
    }
  }
}

resource "aws_eks_node_group" "this" {
  cluster_name    = var.given.cluster
  node_group_name = var.given.names.NodeGroup
  node_role_arn   = aws_iam_role.this["managed"].arn
  subnet_ids      = var.given.subnets
  instance_types  = ["m6i.large"]
  labels          = { pool = "managed" }
  tags            = var.given.tags
  depends_on      = [aws_iam_role_policy_attachment.this]

  scaling_config {
    min_size     = 1
    max_size     = 4
    desired_size = 1
  }
  taint {
    key    = "pool"
    value  = "managed"
    effect = "NO_SCHEDULE"
  }
  update_config {
    max_unavailable = 2
    update_strategy = "MINIMAL"
  }
  node_repair_config {
    enabled = true
  }
  launch_template {
    id      = aws_launch_template.managed.id
    version = 1
  }
}

resource "aws_iam_instance_profile" "workers" {
  name = aws_iam_role.this["workers"].name
  role = aws_iam_role.this["workers"].name
}

resource "aws_eks_access_entry" "workers" {
  cluster_name  = var.given.cluster
  principal_arn = aws_iam_role.this["workers"].arn
  type          = "EC2_LINUX"
}

resource "aws_launch_template" "workers" {
  name                   = "workers-${var.given.id}"
  image_id               = var.given.image
  instance_type          = "m6i.large"
  vpc_security_group_ids = [var.given.security_group]
  user_data              = base64encode(var.given.user_data)

  iam_instance_profile {
    name = aws_iam_instance_profile.workers.name
  }
}

resource "aws_autoscaling_group" "this" {
  name                      = var.given.names.SelfManagedNodeGroup
  min_size                  = 1
  max_size                  = 4
  vpc_zone_identifier       = var.given.subnets
  target_group_arns         = [var.given.target_group]
  termination_policies      = ["OldestInstance"]
  suspended_processes       = ["AZRebalance"]
  enabled_metrics           = ["GroupMinSize"]
  max_instance_lifetime     = 604800
  wait_for_capacity_timeout = "0"
  depends_on                = [aws_iam_role_policy_attachment.this, aws_eks_access_entry.workers]

  launch_template {
    id      = aws_launch_template.workers.id
    version = 1
  }
  dynamic "tag" {
    for_each = merge(var.given.tags, { "kubernetes.io/cluster/${var.given.cluster}" = "owned" })
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }
}

resource "aws_autoscaling_lifecycle_hook" "this" {
  name                   = "logs"
  autoscaling_group_name = aws_autoscaling_group.this.name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  default_result         = "CONTINUE"
  heartbeat_timeout      = 30
}

resource "aws_eks_fargate_profile" "this" {
  cluster_name           = var.given.cluster
  fargate_profile_name   = var.given.names.FargateProfile
  pod_execution_role_arn = aws_iam_role.this["pods"].arn
  subnet_ids             = var.given.subnets
  tags                   = var.given.tags
  depends_on             = [aws_iam_role_policy_attachment.this]

  selector {
    namespace = var.given.id
  }
}
