/** The method and path of each route. Made from `api/operations.ts` by `scripts/build.js`. */
declare module 'kubedoh:routes' {
  const routes: Record<import('../api/operations.ts').RouteName, import('../api/client.ts').RouteAddress>;
  export default routes;
}
