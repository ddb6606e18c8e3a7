/** Made from `src/console` by `scripts/build.js`. */
declare module 'kubedoh:console' {
  const assets: { path: string; type: string; text: string }[];
  export default assets;
}
