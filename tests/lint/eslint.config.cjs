// tsc knows the browser's globals, and checks the names.
module.exports = [require("@eslint/js").configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error" } }];
