"""What reading CT and reading ultrasound share."""
