"""Reading an ultrasound scanner's screen: its scan area, ruler and colour flow, and the profile that describes it."""
