import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { createHashRouter, RouterProvider } from "react-router";
import { queryClient } from "./api/queries.ts";
import { App } from "./app/app.tsx";
import { ROUTES } from "./app/routes.tsx";

// With the page in the fragment, the console works under any prefix that a proxy gives the host.
const router = createHashRouter([{ element: <App />, children: ROUTES }]);

createRoot(document.getElementById("console") as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <RouterProvider router={router} useTransitions={false} />
  </QueryClientProvider>,
);
