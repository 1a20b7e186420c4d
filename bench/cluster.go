package main

func clusterSuite(*session) {}
