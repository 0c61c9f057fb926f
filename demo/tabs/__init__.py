"""What each tab does when its button is pressed. Each returns the HTML of its findings, and knows no Gradio."""
