package main

func cloudSuite(*session) {}
