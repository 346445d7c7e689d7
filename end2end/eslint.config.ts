import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["test-results"] }, typescript.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
});
