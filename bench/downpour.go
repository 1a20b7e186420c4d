package main

func downpourSuite(*session) {}
