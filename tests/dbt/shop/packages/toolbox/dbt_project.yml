name: toolbox
config-version: 2
vars: {greeting: hello}
