// Package models holds the tests of two real models that are written on Tenon's public API.
// Read the models in minilm and resnet, and run them with the commands embed and classify.
package models
